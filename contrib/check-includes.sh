#!/bin/bash
# Fails if a folder of loader/ includes one that docs/architecture.md does not let it.
set -euo pipefail
cd "$(dirname "$0")/../loader"

declare -A allowed=(
	[base]=""
	[model]="base"
	[analysis]="base model"
	[output]="base model analysis"
	[record]="base model analysis"
	[target]="base model"
	[runtime]="base model target"
	[stack]="base model target runtime"
	[engine]="base model analysis target runtime stack"
	[arch]="base target engine"
	[heap]="base model target runtime stack"
	[session]="base model analysis target runtime stack engine heap"
	[cli]="base model analysis output record target runtime stack engine heap session"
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
