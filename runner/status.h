// The runner's functions return 0, or else a status that says why they failed.
#pragma once

// Returns from the calling function if the call fails.
#define PLAIT_TRY(call)               \
  do {                                \
    const int failure = (call);       \
    if (failure != 0) return failure; \
  } while (0)
