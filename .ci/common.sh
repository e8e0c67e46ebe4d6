# shellcheck shell=bash
# What .ci/run and .ci/release share.

# Nothing here is debugged or built twice.
export CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0

step() {
    local started=$SECONDS
    printf '\n== %s\n' "$*"
    "$@"
    printf '== %d s: %.80s\n' $((SECONDS - started)) "$*"
}

# Runs two functions side by side, since each often waits for a download or for one core.
both() {
    local log status=0
    log=$(mktemp)
    "$2" >"$log" 2>&1 &
    local second=$!
    "$1" &
    wait $! || status=$?
    wait $second || status=$?
    cat "$log"
    rm "$log"
    return $status
}
