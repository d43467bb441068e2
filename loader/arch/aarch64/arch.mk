BPF_ARCH := arm64
# As on x86-64, so that a recording gives the same report on both.
CPU_FLAGS := -fsigned-char -ffp-contract=off
# The engines that are not built for this CPU. unported.c stands in for them.
UNPORTED := loader/engine/inline/% loader/engine/kernel/sampler.c loader/engine/kernel/instructions.c \
	loader/engine/kernel/samples.c loader/stack/code_causes.c
