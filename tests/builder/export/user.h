/* What the C programs here share. Each takes a folder and a scene, and uses every kernel of the library
 * `net`. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net.h"

#define EXPECT(condition)                                                                               \
  if (!(condition)) {                                                                                   \
    fprintf(stderr, "line %d: %s; %s\n", __LINE__, #condition, net_error() ? net_error() : "no error"); \
    _exit(1);                                                                                           \
  }

/* Aligned, and full of NaN. Null if there are no bytes. */
static inline void* host_buffer(size_t bytes) {
  return bytes == 0 ? NULL : memset(aligned_alloc(64, bytes / 64 * 64 + 64), 0xff, bytes);
}

static inline FILE* open_tensor(size_t kernel, const char* tensor, const char* mode) {
  char name[64];
  snprintf(name, sizeof name, "%zu.%s", kernel, tensor);
  FILE* file = fopen(name, mode);
  EXPECT(file != NULL);
  return file;
}

/* The file must have just the size that the table gives. */
static inline void* read_tensor(size_t kernel, const char* tensor, size_t bytes) {
  if (bytes == 0) return NULL;
  void* values = host_buffer(bytes);
  FILE* file = open_tensor(kernel, tensor, "r");
  EXPECT(fread(values, 1, bytes, file) == bytes && fgetc(file) == EOF && fclose(file) == 0);
  return values;
}

static inline void write_answer(size_t kernel, const void* y) {
  FILE* file = open_tensor(kernel, "y", "w");
  EXPECT(fwrite(y, net_kernel_at(kernel)->y_bytes, 1, file) == 1 && fclose(file) == 0);
}

enum { x, packed, bias, add, y, workspace, w, buffers };

/* Spoils each of the pointers in turn, and expects `use` to refuse it by name. */
static inline void expect_pointers_checked(const net_kernel* kernel, void** sound,
                                           int (*use)(const net_kernel*, void**, int packs)) {
  static const char* const names[] = {"x", "packed", "bias", "add", "y", "workspace", "w"};
  for (int i = 0; i < buffers; ++i) {
    for (int null = 0; null < 2 && sound[i] != NULL; ++null) {
      void* spoilt[buffers];
      char reason[64];
      memcpy(spoilt, sound, sizeof spoilt);
      spoilt[i] = null ? NULL : (char*)sound[i] + 4;
      snprintf(reason, sizeof reason, "pointer: %s is %s", names[i], null ? "null" : "not 64-byte aligned");
      if (i != w)
        EXPECT(use(kernel, spoilt, 0) == TUNERD_ERROR_BAD_POINTER && strcmp(net_error(), reason) == 0);
      if (i == w || i == packed)
        EXPECT(use(kernel, spoilt, 1) == TUNERD_ERROR_BAD_POINTER && strcmp(net_error(), reason) == 0);
    }
  }
}
