/* Usage: rewrite RECORDING. Writes it to standard output again, as `rcprobe report -o -` does. */
#include "record/counts.h"

int main(int argc, char **argv)
{
	struct rc_chunk_reader reader;
	struct rc_recorder recorder;
	struct rc_profile profile;

	rc_profile_init(&profile);

	struct rc_error *error = rc_recording_open(&reader, argv[argc - 1])
					 ?: rc_recording_load(&reader, &profile, NULL, NULL);

	if (error) {
		rc_error_report(error);
		return 1;
	}
	rc_recorder_start(&recorder, stdout, &profile);
	rc_recorder_interval(&recorder, &profile);
	rc_chunks_finish(&recorder.writer);
	return 0;
}
