/* Gives the registers of a thread that is asleep in the kernel, without waking it. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/*
 * The kernel's saved registers start with those that ptrace shows. On arm64 the next is the first
 * argument of the last system call.
 */
#ifdef __x86_64__
#define SAVED_WORDS 21
#else
#define SAVED_WORDS 35
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct seq_file;
struct task_struct {
	unsigned long sas_ss_sp, sas_ss_size;
} __attribute__((preserve_access_index));

/* The iterator's context, which the kernel keeps stable. */
struct iterator {
	struct {
		struct seq_file *file;
	} * meta;
	struct task_struct *task;
};

int write_registers(struct iterator *iterator);

/* The loader attaches it to one thread at a time. */
SEC("iter/task")
int write_registers(struct iterator *iterator)
{
	struct task_struct *task = iterator->task;
	__u64 words[SAVED_WORDS + 1];

	if (!task || bpf_probe_read_kernel(words, sizeof(words) - sizeof(*words),
					   (void *)bpf_task_pt_regs(task)))
		return 0;
	words[SAVED_WORDS] = task->sas_ss_sp + task->sas_ss_size; /* the alternate stack's top */
	bpf_seq_write(iterator->meta->file, words, sizeof(words));
	return 0;
}
