BPF_ARCH := arm64
# As on x86-64, so that a recording gives the same report on both.
CPU_FLAGS := -fsigned-char -ffp-contract=off
# A stub does not save x18. Only direct branches lead into the code, and it calls no library.
# Without strict alignment, gcc clears a struct by a slow call to memset.
CPU_BARE_FLAGS := -ffixed-x18 -mbranch-protection=none -mno-outline-atomics -mstrict-align
