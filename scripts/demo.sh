#!/usr/bin/env bash
# Runs muster on a scratch copy of examples/demo, then checks the result itself.
# Uses MUSTER_MODEL if it is set, and a local model otherwise.
#
# Usage: scripts/demo.sh PATH_TO_MUSTER
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
example=$root/examples/demo
verify='go test -tags task ./...'

export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
cache=$XDG_CACHE_HOME/muster
default_model=unsloth/Qwen3-4B-Instruct-2507-GGUF # local.DefaultModel
tiny_model=$cache/tiny-model/SmolLM2-1.7B-Instruct.gguf

say() { printf '\n==> %s\n' "$*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

install_llama() {
	if [ -n "${MUSTER_LLAMA_SERVER:-}" ] || have llama-server || [ -x "$cache/llama.cpp/bin/llama-server" ]; then
		return
	fi
	local conda
	for conda in micromamba conda; do
		if have "$conda"; then
			say "Installing llama.cpp into $cache/llama.cpp with $conda"
			"$conda" create --yes --quiet --prefix "$cache/llama.cpp" --override-channels --channel conda-forge llama.cpp
			return
		fi
	done
	have brew || die "The demo needs a model. Set MUSTER_MODEL, or install one of llama.cpp, micromamba, conda and Homebrew."
	say "Installing llama.cpp with Homebrew"
	brew install llama.cpp
}

convert_tiny_model() {
	[ ! "$tiny_model" -nt "$root/scripts/tiny-model/chatml-tools.jinja" ] || return 0 # the file holds the template
	have python3 || die "Converting the model needs python3."
	local venv=$cache/tiny-model/venv
	python3 -m venv "$venv"
	"$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$root/scripts/tiny-model/requirements.txt"
	"$venv/bin/python" "$root/scripts/tiny-model/convert.py" "$tiny_model" ||
		die "That model could not be fetched either. Set MUSTER_MODEL, for example to local/FILE.gguf."
}

# The user's signing key, hooks and diff tools have no business in a scratch repository.
scratch_git() {
	GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 \
		git -C "$project" --no-pager -c user.name=demo -c user.email=demo@example.com "$@"
}

# run MODEL [FLAG...] runs muster, and sets model and status.
run() {
	model=$1 status=0
	shift
	say "Running muster with $model"
	"$muster" run -C "$project" --yes --verify "$verify" --model "$model" "$@" "$(cat "$example/TASK.md")" || status=$?
	case $status in 130 | 143) exit "$status" ;; esac
}

run_local() {
	install_llama
	run local
	# Exit 4 is any fatal fault. It was the download only if the model is not there.
	if [ "$status" -ne 4 ] || [ -f "$cache/models/$default_model/default.json" ]; then
		return
	fi
	say "The default model could not be downloaded. Falling back to SmolLM2-1.7B-Instruct (3.4 GB),
    which is real but weak: it will show muster running, and most likely fail the task."
	convert_tiny_model
	# Left alone, this model often answers in prose, and can ramble until its context is full.
	cat >"$scratch/tiny.yaml" <<-YAML
		models:
		  "local/$tiny_model": {context: 8192, force_first_call: true, max_output_tokens: 512}
	YAML
	run "local/$tiny_model" --config "$scratch/tiny.yaml" --timeout 10m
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

say "The task"
cat "$example/TASK.md"
if [ -n "${MUSTER_MODEL:-}" ]; then
	run "$MUSTER_MODEL"
else
	run_local
fi
judge
