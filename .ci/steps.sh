# Runs steps side by side, and prints each one's output in one piece when it ends.
# The step NAME is the function run_NAME.

# One more than the cores, because tests spend part of their time waiting. Many more would leave
# the tests that have timeouts short of CPU.
at_once=${ASC_CI_JOBS:-$(($(nproc) + 1))}
steps=()
declare -A needs=() alone=() state=() group=()

# step NAME [STEP THAT IT NEEDS...]
step() {
    steps+=("$1")
    needs[$1]=${*:2}
}

# The same, for a step that runs while no other does.
step_alone() {
    step "$@"
    alone[$1]=1
}

want() {
    local other
    [[ -v needs[$1] ]] || { echo "There is no step '$1', only: ${steps[*]}" >&2; exit 2; }
    state[$1]=waiting
    for other in ${needs[$1]}; do want "$other"; done
}

can_start() {
    local other
    [[ ${state[$1]-} == waiting ]] && ((${#group[@]} < at_once)) || return 1
    for other in ${needs[$1]}; do [[ ${state[$other]} == passed ]] || return 1; done
    for other in "${!group[@]}"; do [[ ! -v alone[$1] && ! -v alone[$other] ]] || return 1; done
}

# A failing command ends its step only because this is never called as a condition, in an `if` or
# before `&&`: there, bash ignores `set -e`.
start() {
    echo "[$SECONDS s] $1 starts"
    set -m # the step gets its own process group, and does not ignore SIGINT as background jobs do
    (
        set +m
        TIMEFORMAT='%0R s, CPU %0U + %0S s'
        time { ("run_$1") > "$logs/$1.log" 2>&1; }
    ) < /dev/null 2> "$logs/$1.time" &
    group[$1]=$! state[$1]=running
    set +m
}

finish() {
    if wait "${group[$1]}"; then state[$1]=passed; else state[$1]=FAILED; fi
    unset "group[$1]"
    echo "[$SECONDS s] $1 ${state[$1]}"
    sed 's/^/    /' "$logs/$1.log"
}

stop_all() {
    local name
    for name in "${!group[@]}"; do kill -- "-${group[$name]}" 2> /dev/null || true; done
}

# run_steps FOLDER FOR LOGS [NAME...]. With no names, it runs them all. It fails unless all pass.
run_steps() {
    local logs=$1 name status=0
    mkdir -p "$logs"
    shift
    for name in "${@:-${steps[@]}}"; do want "$name"; done
    trap stop_all EXIT
    while true; do
        for name in "${steps[@]}"; do
            if can_start "$name"; then start "$name"; fi
        done
        ((${#group[@]})) || break
        sleep 0.5
        for name in "${!group[@]}"; do
            kill -0 "${group[$name]}" 2> /dev/null || finish "$name"
        done
    done
    # A long log is read from its end, and other steps' output may have buried the failure.
    for name in "${steps[@]}"; do
        [[ ${state[$name]-} == FAILED ]] || continue
        printf '\nHow %s ended:\n' "$name"
        sed -e '/^SKIPPED /d' -e 's/^/    /' "$logs/$name.log" | tail --lines 80
    done
    echo
    for name in "${steps[@]}"; do
        [[ -v state[$name] ]] || continue
        [[ ${state[$name]} == passed ]] || status=1
        printf '%-12s %-8s %s\n' "$name" "${state[$name]/waiting/not run}" \
            "$(cat "$logs/$name.time" 2> /dev/null)"
    done
    echo "$SECONDS s in all"
    return $status
}
