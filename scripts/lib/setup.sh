# shellcheck shell=bash
# Sourced by the scripts beside this folder. They say what they need, then call `install_missing`.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
# Servers live in sbin, which an ordinary user's PATH may lack; so may rustup's folder before the next login.
PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin:/opt/homebrew/sbin:${CARGO_HOME:-${HOME:-}/.cargo}/bin"

missing_packages=()

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# True if any of the arguments is a program on PATH, or an absolute path that exists.
have() {
    local name
    for name; do
        if command -v "$name" >/dev/null || [[ $name == /* && -e $name ]]; then return 0; fi
    done
    return 1
}

# need PACKAGE PROOF...: asks for a Debian package unless one of the proofs is there.
need() {
    have "${@:2}" || missing_packages+=("$1")
}

need_compiler() {
    have cc || missing_packages+=(gcc)
    if have apt-get && ! cc -E - <<<'#include <stdio.h>' &>/dev/null; then missing_packages+=(libc6-dev); fi
}

need_mysql() { need mariadb-server mariadbd mysqld /usr/libexec/mysqld; }
need_redis() { need redis-server redis-server valkey-server; }
need_rabbitmq() { need rabbitmq-server rabbitmq-server /usr/lib/rabbitmq/bin/rabbitmq-server; }

install_missing() {
    ((${#missing_packages[@]})) || return 0
    local packages="${missing_packages[*]}"
    have apt-get || fail "Install your system's equivalents of these Debian packages, then run this again:" "  $packages"
    echo "Installing $packages" >&2
    if ((EUID == 0)); then
        scripts/lib/apt-install "${missing_packages[@]}"
    elif have sudo; then
        sudo scripts/lib/apt-install "${missing_packages[@]}"
    else
        fail "There is no sudo here. Run this as root, then try again:" "  $PWD/scripts/lib/apt-install $packages"
    fi
}

# require_rust SCRIPT ARGS...: under sudo, Rust is usually the calling user's, so the script carries on as that user.
require_rust() {
    if cargo --version &>/dev/null; then return 0; fi
    if ((EUID == 0)) && [[ ${SUDO_USER:-root} != root ]]; then exec sudo -H -u "$SUDO_USER" -- "$@"; fi
    fail "cargo was not found or does not run. Install Rust with rustup, then run this again."
}

# Where cargo builds, which its settings can move.
target_dir() {
    cargo metadata --format-version 1 --no-deps | sed -n 's/.*"target_directory":"\([^"]*\)".*/\1/p'
}
