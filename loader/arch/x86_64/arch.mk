BPF_ARCH := x86
CPU_BARE_FLAGS := -fcf-protection=none
