#!/bin/bash
# Fails if a folder of loader/ includes one that docs/architecture.md does not let it.
set -euo pipefail
cd "$(dirname "$0")/../loader"

declare -A allowed=(
	[base]=""
	[model]="base"
	[output]="base model"
	[record]="base model"
	[target]="base model"
	[runtime]="base model target"
	[engine]="base model target runtime"
	[heap]="base model target runtime"
	[session]="base model target runtime engine heap"
	[cli]="base model output record target runtime engine heap session"
)

status=0
for folder in */; do
	folder=${folder%/}
	others="$folder ${allowed[$folder]}"
	if grep -rnE '^#include "[a-z]+/' "$folder" | grep -vE "#include \"(${others// /|})/"; then
		status=1
	fi
done
exit $status
