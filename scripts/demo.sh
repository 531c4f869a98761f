#!/usr/bin/env bash
# Runs muster on a scratch copy of examples/demo, then checks the result itself.
# Uses MUSTER_MODEL if it is set, and a local model otherwise.
#
# Usage: scripts/demo.sh PATH_TO_MUSTER
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
example=$root/examples/demo
verify='go test -tags task ./...'

built=${XDG_CACHE_HOME:-$HOME/.cache}/muster/llama.cpp/bin/llama-server
model=${MUSTER_MODEL:-local}

say() { printf '\n==> %s\n' "$*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# muster itself downloads the model.
install_llama() {
	if [ -n "${MUSTER_LLAMA_SERVER:-}" ] || have llama-server || [ -x "$built" ]; then
		return
	fi
	if have brew; then
		say "Installing llama.cpp with Homebrew"
		brew install llama.cpp
	else
		"$root/scripts/build-llama-server.sh"
	fi
}

# The user's signing key, hooks and diff tools have no business in a scratch repository.
scratch_git() {
	GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 \
		git -C "$project" --no-pager -c user.name=demo -c user.email=demo@example.com "$@"
}

judge() {
	say "The diff"
	scratch_git add --all
	scratch_git diff --cached "$base"
	if scratch_git diff --cached --quiet "$base"; then
		echo "(no changes)"
	fi

	say "The tests: $verify"
	cp "$example/task_test.go" "$project" # a model that edits the check does not pass it
	(cd "$project" && $verify) ||
		die "The task was NOT done: the tests fail after $model's run (muster exited $status). The copy is in $project."
	[ "$status" -eq 0 ] ||
		die "The tests pass, but muster exited $status with $model. The copy is in $project."
	say "$model did the task, and the tests pass. The copy is in $project."
}

if [ $# -ne 1 ] || ! have "$1"; then
	echo "usage: $0 PATH_TO_MUSTER" >&2
	exit 2
fi
muster=$1
for program in git go; do
	have "$program" || die "The demo needs $program."
done

scratch=$(mktemp -d "${TMPDIR:-/tmp}/muster-demo.XXXXXX")
project=$scratch/wordfreq
cp -R "$example" "$project"
scratch_git init --quiet
scratch_git add --all
scratch_git commit --quiet --message "Start the demo"
base=$(scratch_git rev-parse HEAD)

case $model in local | local/*) install_llama ;; esac

say "The task"
cat "$example/TASK.md"
say "Running muster with $model"
status=0
"$muster" run -C "$project" --yes --verify "$verify" --model "$model" "$(cat "$example/TASK.md")" || status=$?
case $status in 130 | 143) exit "$status" ;; esac
judge
