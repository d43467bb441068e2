BPF_ARCH := arm64
# The engines that are not built for this CPU. unported.c stands in for them.
UNPORTED := loader/engine/inline/% loader/engine/kernel/sampler.c loader/engine/kernel/instructions.c \
	loader/engine/kernel/samples.c loader/stack/code_causes.c
