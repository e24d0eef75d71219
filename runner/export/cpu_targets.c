// Chooses among an export's CPU targets, by the features that this CPU and its system have.
#include "runner/export/cpu.h"

#if defined(__x86_64__)

static uint32_t ask_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t in) {
  uint32_t answer[4];
  __asm__ volatile("cpuid"
                   : "=a"(answer[0]), "=b"(answer[1]), "=c"(answer[2]), "=d"(answer[3])
                   : "a"(leaf), "c"(subleaf));
  return answer[in];
}

static uint32_t feature_word(const struct PlaitFeatureBits* bits) {
  const uint32_t extended_leaves = 0x80000000;
  // Asked for a leaf past its last, a CPU answers with another.
  if (ask_cpuid(bits->leaf & extended_leaves, 0, 0) < bits->leaf) return 0;
  return ask_cpuid(bits->leaf, bits->subleaf, bits->in);
}

static uint32_t saved_registers(void) {
  uint32_t saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return saved;
}

#elif defined(__aarch64__)

unsigned long getauxval(unsigned long type);

static uint32_t feature_word(const struct PlaitFeatureBits* bits) { return (uint32_t)getauxval(bits->leaf); }

// Kernels use only NEON's registers, which every system saves.
static uint32_t saved_registers(void) { return UINT32_MAX; }

#endif

bool plait_cpu_supports(const struct PlaitCpuTarget* target) {
  for (int32_t index = 0; index < target->feature_count; ++index) {
    const struct PlaitFeatureBits* bits = &target->features[index];
    if ((feature_word(bits) & bits->mask) != bits->mask) return false;
  }
  return target->saved_registers == 0 ||
         (saved_registers() & target->saved_registers) == target->saved_registers;
}

static bool are_same_name(const char* a, const char* b) {
  while (*a != '\0' && *a == *b) ++a, ++b;
  return *a == *b;
}

// The first target that this CPU supports, of those with the name, or of all if that is null.
static int32_t find_target(const struct PlaitCpuLibrary* library, const char* name) {
  for (int32_t index = 0; index < library->target_count; ++index) {
    const struct PlaitCpuTarget* target = &library->targets[index];
    if ((name == NULL || are_same_name(name, target->name)) && plait_cpu_supports(target)) return index;
  }
  return kPlaitNone;
}

// The word `choice` is 0 until there is one.
enum { kChoiceBias = 1 - kPlaitNone };

// Only the first call asks the CPU, which takes a virtual machine tens of microseconds.
int32_t plait_chosen_target(const struct PlaitCpuLibrary* library) {
  int32_t choice = __atomic_load_n(library->choice, __ATOMIC_RELAXED);
  if (choice != 0) return choice - kChoiceBias;
  const int32_t best = find_target(library, NULL);
  const bool is_first = __atomic_compare_exchange_n(library->choice, &choice, best + kChoiceBias, false,
                                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return is_first ? best : choice - kChoiceBias;
}

const char* plait_target_name(const struct PlaitCpuLibrary* library, const uint64_t* arguments) {
  (void)arguments;
  const int32_t chosen = plait_chosen_target(library);
  return chosen == kPlaitNone ? NULL : library->targets[chosen].name;
}

int plait_set_target(const struct PlaitCpuLibrary* library, const uint64_t* arguments) {
  const int32_t found = find_target(library, (const char*)(uintptr_t)arguments[0]);
  if (found == kPlaitNone) return kPlaitWrongTarget;
  __atomic_store_n(library->choice, found + kChoiceBias, __ATOMIC_RELAXED);
  return kPlaitOk;
}
