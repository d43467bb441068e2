#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/order.h"
#include "heap/allocator/glibc/glibc.h"
#include "heap/pages.h"
#include "seeded.h"

/* These are glibc's even under a sanitizer. */
void *__libc_malloc(size_t size);
void __libc_free(void *block);

#define BLOCKS 4000
#define PAGES 64
#define HEAP_SIZE (64ULL << 20)

static struct rc_space copy_self(struct rc_image **image)
{
	struct rc_space space = { 0 };
	size_t too_big;
	uint64_t lost;

	cr_assert_null(rc_image_open(getpid(), image));
	cr_assert_null(rc_pages_list(*image, &space, &too_big));
	cr_assert_null(rc_space_reserve(&space, space.length));
	cr_assert_null(rc_pages_copy(getpid(), &space, &lost));
	return space;
}

Test(snapshot, reads_as_the_process_does_and_faults_nothing_in)
{
	size_t size = getpagesize();
	uint8_t *sparse = mmap(NULL, PAGES * size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static const char constant[] = "only the file has this";
	char text[sizeof(constant)];
	uint8_t resident[PAGES];
	struct rc_image *image;

	madvise(sparse, PAGES * size, MADV_NOHUGEPAGE);
	for (int page = 0; page < PAGES; page += 3)
		memset(sparse + page * size, page + 1, size);

	struct rc_space space = copy_self(&image);

	cr_assert_eq(mincore(sparse, PAGES * size, resident), 0);
	for (int page = 0; page < PAGES; page++) {
		cr_assert_eq(resident[page] & 1, page % 3 == 0);
		cr_assert_eq(!!rc_space_at(&space, (uint64_t)sparse + page * size, 1),
			     page % 3 == 0);
	}
	cr_assert_arr_eq(rc_space_view(&space, (uint64_t)sparse + 5, PAGES * size - 5), sparse + 5,
			 PAGES * size - 5);
	cr_assert(rc_space_read(&space, (uint64_t)constant, text, sizeof(text)));
	cr_assert_str_eq(text, constant);
	cr_assert_not(rc_space_read(&space, 8, text, 8));
	cr_assert_not(rc_space_read(&space, UINT64_MAX - 3, text, 8));
	rc_space_destroy(&space);
	rc_image_close(image);
}

Test(snapshot, counts_a_page_that_has_gone_and_copies_the_rest)
{
	size_t size = getpagesize();
	uint8_t *pages =
		mmap(NULL, 3 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rc_space space = { 0 };
	uint64_t lost;

	memset(pages, 7, 3 * size);
	munmap(pages + size, size);
	rc_space_add_run(&space, (uint64_t)pages, (uint64_t)pages + 3 * size);
	cr_assert_null(rc_space_reserve(&space, space.length));
	cr_assert_null(rc_pages_copy(getpid(), &space, &lost));
	cr_assert_eq(lost, size);
	for (int page = 0; page < 3; page++)
		cr_assert_eq(space.buffer[page * size], page == 1 ? 0 : 7);
	rc_space_destroy(&space);
}

/* In a thread, whose arena nothing else uses. Blocks this big bypass malloc's caches. */
static void *allocate_and_free_some(void *list)
{
	void **blocks = list;
	uint64_t seed = 1;

	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i] = __libc_malloc(1100 + next_random(&seed) % 40000);
	for (size_t i = 0; i < BLOCKS; i++) {
		if (next_random(&seed) % 3)
			continue;
		__libc_free(blocks[i]);
		blocks[i] = (char *)blocks[i] + 1;
	}
	return NULL;
}

Test(glibc, a_mapped_block_fills_whole_pages_of_the_target)
{
	const uint64_t chunk = 1 << 20;
	/* Its size word says 20 KiB, and that it is mapped. */
	uint64_t words[RC_MIN_PAGE / 8] = { 0, 20480 | 2 };
	struct rc_space space = { .buffer = (uint8_t *)words, .page_size = 4096 };

	rc_space_add_run(&space, chunk, chunk + sizeof(words));
	space.anonymous = &(struct rc_span){ chunk, 2 * chunk };
	space.anonymous_count = 1;

	struct rc_allocator_reader reader = { .space = &space };

	cr_assert_eq(rc_glibc_read_mapped_chunk(&reader, chunk), 20480);
	cr_assert_eq((uint64_t)reader.found.blocks[0].size, 20480 - 16);
	space.page_size = 16384;
	cr_assert_eq(rc_glibc_read_mapped_chunk(&reader, chunk), 0);
	/* From glibc 2.43, the size is a header short of whole pages. */
	space.page_size = 65536;
	words[1] = (3 * 65536 - 16) | 2;
	cr_assert_eq(rc_glibc_read_mapped_chunk(&reader, chunk), 3 * 65536);
	rc_allocations_destroy(&reader.found);
	free(space.runs);
}

Test(glibc, gives_the_blocks_in_use_of_a_full_heap_and_of_the_next)
{
	static uint64_t blocks[BLOCKS];
	struct rc_allocations found;
	struct rc_image *image;
	pthread_t thread;
	uint64_t heap = 0;
	int heaps = 0;

	/* The first caller gets the main arena, and under ASan there has been none. */
	__libc_free(__libc_malloc(1));
	pthread_create(&thread, NULL, allocate_and_free_some, blocks);
	pthread_join(thread, NULL);

	struct rc_space space = copy_self(&image);

	qsort(blocks, BLOCKS, sizeof(*blocks), rc_compare_addresses);
	rc_allocations_read(&found, &space, NULL, 0);
	for (size_t i = 0; i < BLOCKS; i++) {
		uint64_t address = blocks[i] & ~1ULL;
		const struct rc_allocation *block = rc_allocation_at(&found, address);

		heaps += heap != address - address % HEAP_SIZE;
		heap = address - address % HEAP_SIZE;
		cr_assert_eq(!block || block->address != address, blocks[i] & 1);
	}
	cr_assert_eq(heaps, 2);
	rc_allocations_destroy(&found);
	rc_space_destroy(&space);
	rc_image_close(image);
}
