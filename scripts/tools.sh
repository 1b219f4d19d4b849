# Installs the heavy tools that the other scripts need, once, outside the checkout.
# shellcheck shell=bash

TOOLS=${GPULAT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/gpulat-tools}

# need_debian COMMAND PACKAGE
need_debian() {
    command -v "$1" >/dev/null && return
    if [ "$(id -u)" != 0 ]; then
        echo "$1 is missing: sudo apt-get install $2" >&2
        exit 1
    fi
    apt-get update -qq
    apt-get install -y -qq "$2" >/dev/null
}

# need_conda FOLDER PROOF PACKAGES...
need_conda() {
    [ -e "$TOOLS/$1/$2" ] && return
    command -v micromamba >/dev/null || {
        echo "micromamba is missing: install it, and run this again" >&2
        exit 1
    }
    micromamba create -y -q -p "$TOOLS/$1" -c conda-forge "${@:3}"
}

# need_pip FOLDER PACKAGE
need_pip() {
    [ -d "$TOOLS/$1/nvidia" ] || python3 -m pip install -q --no-deps --target "$TOOLS/$1" "$2"
}

# Debian's packages are unpacked and not installed, because installing them starts services.
need_prometheus() {
    [ -x "$TOOLS/prometheus/usr/bin/promtool" ] && return
    local folder=$TOOLS/prometheus.partial packages=(prometheus prometheus-node-exporter) package
    [ "$(id -u)" != 0 ] || apt-get update -qq
    # Later releases have promtool in a package of its own.
    if apt-cache show promtool 2>/dev/null | grep -q '^Filename:'; then packages+=(promtool); fi
    rm -rf "$folder" "$TOOLS/prometheus"
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq "${packages[@]}")
    for package in "$folder"/*.deb; do dpkg-deb -x "$package" "$folder"; done
    mv "$folder" "$TOOLS/prometheus"
}

# Playwright drives Debian's Chromium, and downloads no browser of its own.
need_browser() {
    need_debian chromium chromium
    [ -d "$TOOLS/playwright/playwright" ] || python3 -m pip install -q --target "$TOOLS/playwright" playwright
}

need_ptx_tools() {
    need_conda cu102 lib/libnvrtc.so.10.2 --no-deps cudatoolkit=10.2.89
    need_pip cu11 nvidia-cuda-nvcc-cu11==11.8.89
    need_pip cu13 nvidia-cuda-nvcc==13.0.88
}

# Compilers for both architectures that link against glibc 2.28.
need_cross_tools() {
    need_conda cross bin/aarch64-conda-linux-gnu-gcc rust=1.94.0 \
        rust-std-aarch64-unknown-linux-gnu=1.94.0 gcc_impl_linux-aarch64 \
        sysroot_linux-aarch64=2.28 sysroot_linux-64=2.28
    need_debian patchelf patchelf
    need_debian qemu-aarch64 qemu-user
}

# Prints the path of a linker for this architecture. conda's own writes its folder into what it
# links, and the shim cannot be mended later: it lies inside the binary. A run path that was asked
# for is kept.
portable_linker() {
    local linker=$TOOLS/cross/bin/$1-relocatable-gcc
    [ -x "$linker" ] || install /dev/stdin "$linker" <<'LINKER'
#!/usr/bin/env bash
"${0%-relocatable-gcc}-conda-linux-gnu-gcc" "$@" || exit
words=("$@")
[[ $1 != @* ]] || mapfile -t words <"${1#@}"
change=(--remove-rpath)
for index in "${!words[@]}"; do
    case ${words[index]} in
    -o) output=${words[index + 1]} ;;
    *,-rpath,*) change=(--set-rpath "${words[index]##*,}") ;;
    esac
done
exec patchelf "${change[@]}" "$output"
LINKER
    echo "$linker"
}

# need_runtime ARCHITECTURE PACKAGE: prints the path of NVIDIA's CUDA runtime library from PyPI.
need_runtime() {
    local folder=$TOOLS/$2-$1
    [ -d "$folder/nvidia" ] ||
        python3 -m pip install -q --no-deps --platform "manylinux2014_$1" --target "$folder" "$2"
    find "$folder" -name 'libcudart.so.*'
}

# run_on ARCHITECTURE PROGRAM ARGUMENTS...; LIBRARIES may name one more folder of libraries.
run_on() {
    if [ "$1" = "$(uname -m)" ]; then
        LD_LIBRARY_PATH=${LIBRARIES:-} "${@:2}"
        return
    fi
    local runtime=("$TOOLS"/cross/lib/gcc/"$1"-conda-linux-gnu/*)
    "qemu-$1" -L "$TOOLS/cross/$1-conda-linux-gnu/sysroot" \
        -E "LD_LIBRARY_PATH=${runtime[0]}${LIBRARIES:+:$LIBRARIES}" "${@:2}"
}

# need_driver PACKAGE: prints the folder of a real aarch64 driver from Debian's non-free section.
# apt gets lists of its own for that, so the system's sources stay as they are.
need_driver() {
    local folder=$TOOLS/$1-arm64 lists=$TOOLS/apt-arm64 mirror
    if [ ! -d "$folder/usr" ]; then
        [ "$(id -u)" != 0 ] || apt-get update -qq
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
        [ -n "$mirror" ] || { echo "apt knows no Debian mirror: run this on Debian" >&2 && exit 1; }
        mkdir -p "$folder" "$lists/partial"
        echo "deb [arch=arm64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm non-free" >"$lists.list"
        local apt=(apt-get -qq -o "Dir::Etc::SourceList=$lists.list" -o Dir::Etc::SourceParts=-
            -o "Dir::State::Lists=$lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
            -o APT::Architectures::=arm64 -o "APT::Sandbox::User=$(id -un)")
        (cd "$folder" && "${apt[@]}" update && "${apt[@]}" download "$1:arm64" && dpkg-deb -x ./*.deb .) >&2
    fi
    dirname "$(find "$folder" -name libcuda.so.1)"
}
