#!/bin/bash
# Usage: check-includes.sh [DIRECTORY], by default loader/.
# Fails if a folder includes one that docs/architecture.md does not let it, or if modules include
# each other in a circle. A module is x.c with x.h.
set -euo pipefail
cd "${1:-$(dirname "$0")/../loader}"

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

# Pairs of a module and one that it includes. tsort names the members of each circle.
grep -rE '^#include "[a-z]+/' -- * | sed -E 's/\.\w+:#include "(.*)\.\w+".*/ \1/' |
	tsort >/dev/null || status=1
exit $status
