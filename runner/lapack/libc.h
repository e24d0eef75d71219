// What the callers of LAPACK need of libc and libm, whose headers a cross compiler may lack.
#pragma once

#include <stddef.h>

#include "runner/loading.h"

int dlclose(void* library);
extern char** environ;
char* secure_getenv(const char* name);

void* malloc(size_t bytes);
void free(void* memory);
int strcmp(const char* a, const char* b);
char* strstr(const char* text, const char* part);
int snprintf(char* text, size_t room, const char* format, ...);

// Zeros are the initial value of both types.
int pthread_mutex_lock(void* mutex);
int pthread_mutex_unlock(void* mutex);
int pthread_cond_wait(void* condition, void* mutex);
int pthread_cond_broadcast(void* condition);

double frexp(double x, int* exponent);
double ldexp(double x, int exponent);
double hypot(double x, double y);
double log(double x);
