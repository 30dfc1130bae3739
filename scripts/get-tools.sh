#!/bin/sh
# Usage: get-tools.sh BIN PROGRAM...
# Gets each program that is missing from whichever package manager is there. A conda package goes
# into .tools/, with links in the folder BIN, so it needs no root.
set -u
bin=$1
shift
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
PATH=$bin:$PATH

have() { command -v "$1" >/dev/null 2>&1; }

usable() {
    case $1 in
    osu018) [ -f /usr/share/qflow/tech/osu018/osu018_stdcells.lib ]; return ;;
    avr-gcc) echo '#include <avr/io.h>' | avr-gcc -mmcu=atmega328p -E - >/dev/null 2>&1; return ;;
    esac
    have "$1" || return 1
    [ "$1" = verilator ] || return 0
    # cocotb 2 needs 5.036.
    verilator --version | awk '{ new = $2 >= 5.036 } END { exit !new }'
}

from_apt() {
    [ -n "$apt" ] && have apt-get || return 1
    as_root=
    if [ "$(id -u)" != 0 ]; then
        have sudo || return 1
        echo "Running: sudo apt-get install $apt"
        as_root=sudo
    fi
    [ -n "${updated:-}" ] || $as_root apt-get update -qq
    updated=yes
    $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends $apt >/dev/null
}

from_conda() {
    [ -n "$conda" ] || return 1
    for manager in micromamba mamba conda; do
        have $manager || continue
        $manager create -q -y -p "$tools/$conda" --override-channels -c conda-forge "$conda" || return 1
        for name in $program $also; do ln -sf "$tools/$conda/bin/$name" "$bin/$name"; done
        hash -r
        return 0
    done
    return 1
}

from_brew() { [ -n "$brew" ] && have brew && brew install "$brew"; }

status=0
for program in "$@"; do
    usable "$program" && continue
    apt= conda= brew= also=
    case $program in
    iverilog) apt=iverilog conda=iverilog brew=icarus-verilog also=vvp ;;
    verilator) conda=verilator brew=verilator ;; # Debian's is too old
    icebox_vlog) apt=fpga-icestorm brew=icestorm ;;
    ghdl) apt=ghdl brew=ghdl ;;
    sta) apt=opensta ;;
    osu018) apt=qflow-tech-osu018 ;; # a library of cells
    c++) apt=g++ ;;
    avr-gcc) apt="gcc-avr avr-libc" ;;
    simavr) apt=simavr ;;
    chromium) apt=chromium ;;
    dot) apt=graphviz conda=graphviz brew=graphviz ;;
    esac
    echo "Getting $program."
    # Ask for a password only where nothing else will do.
    if [ "$(id -u)" = 0 ]; then from_apt || from_conda; else from_conda || from_brew || from_apt; fi
    usable "$program" && continue
    echo "Could not get $program. Put it on PATH, for instance with:" >&2
    [ -z "$apt" ] || echo "    apt install $apt" >&2
    [ -z "$conda" ] || echo "    conda install -c conda-forge $conda" >&2
    [ -z "$brew" ] || echo "    brew install $brew" >&2
    status=1
done
exit $status
