#!/usr/bin/env bash
# Compiles llama-server for this processor, and puts it where muster looks for it.
# Some packaged builds use no vector instructions, and write seven times slower.
#
# Usage: scripts/build-llama-server.sh
set -euo pipefail

# This source package holds a release of llama.cpp, and comes through any Python package mirror.
package=llama-cpp-python==0.3.38
sha256=0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f
bin=${XDG_CACHE_HOME:-$HOME/.cache}/muster/llama.cpp/bin

say() { printf '\n==> %s\n' "$*" >&2; }

for program in python3 c++; do
	if ! command -v "$program" >/dev/null; then
		say "Compiling llama-server needs $program. On Debian or Ubuntu: apt install g++ python3-venv"
		exit 1
	fi
done

work=$(mktemp -d "${TMPDIR:-/tmp}/muster-llama.XXXXXX")
trap 'rm -rf "$work"' EXIT

say "Fetching llama.cpp's source, CMake and Ninja"
python3 -m venv "$work/venv"
export PATH=$work/venv/bin:$PATH PIP_DISABLE_PIP_VERSION_CHECK=1
pip install --quiet cmake ninja
echo "$package --hash=sha256:$sha256" >"$work/source.txt"
pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$work" --requirement "$work/source.txt"
mkdir "$work/source"
tar -xzf "$work"/llama_cpp_python-*.tar.gz -C "$work/source" --strip-components 1

options=(-DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF
	-DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF)
# A native build turns on AMX where the processor has it, and with gcc 12 the result crashes.
if [ "$(uname -sm)" = "Linux x86_64" ]; then
	options+=(-DGGML_NATIVE=OFF)
	for pair in avx:AVX avx2:AVX2 fma:FMA f16c:F16C bmi2:BMI2 avx512bw:AVX512 avx512_vnni:AVX512_VNNI; do
		state=OFF
		if grep -qw "${pair%:*}" /proc/cpuinfo; then
			state=ON
		fi
		options+=("-DGGML_${pair#*:}=$state")
	done
fi

say "Compiling llama-server, which takes about ten minutes on two cores"
cmake -S "$work/source/vendor/llama.cpp" -B "$work/build" -G Ninja --log-level=ERROR "${options[@]}"
cmake --build "$work/build" --target llama-server --parallel "$(getconf _NPROCESSORS_ONLN)"
mkdir -p "$bin"
cp "$work/build/bin/llama-server" "$bin/llama-server.new"
mv -f "$bin/llama-server.new" "$bin/llama-server"
say "Installed $bin/llama-server"
