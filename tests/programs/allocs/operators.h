/* What blocks.c needs C++ for. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Each makes `count` of one size, and keeps every tenth. */
void by_new(int count);
void by_new_array(int count);
void by_new_nothrow(int count);
void by_new_aligned(int count);

/* Asks for more than there is. Returns whether that threw std::bad_alloc. */
int catches_bad_alloc(void);

#ifdef __cplusplus
}
#endif
