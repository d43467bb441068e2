/* Gives the registers of a thread that is asleep in the kernel, without waking it. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* The kernel's saved registers start with those that ptrace shows. */
#ifdef __x86_64__
#define SAVED_WORDS 21
#else
#define SAVED_WORDS 35 /* and then comes the first argument of the last system call */
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct seq_file;
struct task_struct;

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
	__u64 words[SAVED_WORDS];

	if (task && !bpf_probe_read_kernel(words, sizeof(words), (void *)bpf_task_pt_regs(task)))
		bpf_seq_write(iterator->meta->file, words, sizeof(words));
	return 0;
}
