#!/usr/bin/env bash
# `make bench`: a whole run through the chart. docs/cluster.md lists the variables that it reads.
set -euo pipefail
chart=$(cd "$(dirname "$0")" && pwd)
: "${SUITE:=code}" "${VARIANTS:=baseline,full}" "${TRIALS:=2}" "${MODEL:=sim}"
: "${NAMESPACE:=fairtrial-bench-$$}" "${OUT:=.fairtrial/runs/bench-$(date +%Y%m%d-%H%M%S)}"
: "${BUILD_NETWORK:=default}" "${CLUSTER:=}" "${LOAD:=}" "${REGISTRY:=}"
export BUILD_NETWORK

step() { printf '\n== %s\n' "$*" >&2; }
stop() { printf 'error: %s\n' "$*" >&2; exit 2; }
in_head() { kubectl -n "$NAMESPACE" exec -i deploy/bench-head -- "$@"; }

check_tools() {
  local tool missing=0 wanted=("docker https://docs.docker.com/get-docker/"
    "kubectl https://kubernetes.io/docs/tasks/tools/" "helm https://helm.sh/docs/intro/install/")
  [ -n "$CLUSTER" ] || wanted+=("kind https://kind.sigs.k8s.io/docs/user/quick-start/")
  for tool in "${wanted[@]}"; do
    command -v "${tool% *}" >/dev/null || { echo "${tool% *} is missing: see ${tool#* }" >&2; missing=1; }
  done
  ((!missing)) || stop "make bench needs the tools above"
  [ -z "$CLUSTER" ] || [ -f "$CLUSTER" ] || stop "CLUSTER must name a kubeconfig file"
  [ ! -e "$OUT" ] || stop "$OUT exists already"
}

# Sets `options`, whose paths are relative to $work/input here and to /data/input on the cluster.
gather_input() {
  mkdir "$work/input"
  case $SUITE in
    code | hard | adversarial) options=(--builtin "$SUITE") ;;
    *)
      [ -e "$SUITE" ] || stop "SUITE=$SUITE is neither code, hard or adversarial, nor a file or folder"
      cp -RL "$SUITE" "$work/input/suite-$(basename "$SUITE")"
      if [ -d "$SUITE" ] || [[ $SUITE == *.py ]]; then options=(--cases); else options=(--suite); fi
      options+=("suite-$(basename "$SUITE")")
      ;;
  esac
  if [ -n "${RECIPES:-}" ]; then
    cp "$RECIPES" "$work/input/recipes.toml"
    options+=(--recipes recipes.toml)
  fi
  eval "options+=(--variants \"\$VARIANTS\" --model \"\$MODEL\" ${OPTIONS:-})"
}

build_images() {
  local status=0
  (cd "$work/input" && fairtrial images build "${options[@]}" --build-network "$BUILD_NETWORK" \
    ${REGISTRY:+--push "$REGISTRY"}) | tee "$work/built" >&2 || status=$?
  # 1 means that some tasks are bad, and the run's ledger will say so too.
  ((status <= 1)) || exit "$status"
  images=($(awk '$1 == "ready" { print $3 }' "$work/built" | sort -u))
  [ -n "${RUNNER_IMAGE:-}" ] || RUNNER_IMAGE=$("$chart/build-runner.sh")
  images+=("$RUNNER_IMAGE")
  if [ -n "$REGISTRY" ]; then
    docker tag "$RUNNER_IMAGE" "$REGISTRY/$RUNNER_IMAGE"
    RUNNER_IMAGE=$REGISTRY/$RUNNER_IMAGE
    docker push --quiet "$RUNNER_IMAGE" >&2
  fi
}

install_chart() {
  kubectl create namespace "$NAMESPACE" >&2
  made_namespace=yes
  if ! kubectl get storageclass | grep -F '(default)' >/dev/null && [ -z "${VALUES:-}" ]; then
    (($(kubectl get nodes -o name | wc -l) == 1)) ||
      stop "this cluster has no default storage class: set volume.storageClass in VALUES=FILE"
    sed "s/NAMESPACE/$NAMESPACE/" "$chart/files/node_volume.yaml" | kubectl create -f - >&2
    made_volume=yes
  fi
  eval "options+=(--trials \"\$TRIALS\" ${RUN_OPTIONS:-})"
  python "$chart/bench_values.py" "$RUNNER_IMAGE" "$MODEL" "${options[@]}" \
    ${REGISTRY:+--registry "$REGISTRY"} |
    helm install bench "$chart" -n "$NAMESPACE" -f - ${VALUES:+-f "$VALUES"} >/dev/null
  kubectl -n "$NAMESPACE" rollout status deploy/bench-head --timeout=10m >&2 ||
    { kubectl -n "$NAMESPACE" get events >&2; stop "the Ray head did not start"; }
  tar -c -C "$work/input" . |
    in_head sh -c 'mkdir -p /data/input && tar -xm -C /data/input && touch /data/input/ready'
}

# Shows each driver's log in turn. Fails if the Job does.
follow_the_run() {
  local pod shown="" ended='{.status.conditions[?(@.status=="True")].type}' state=""
  local started='{range .items[?(@.status.phase!="Pending")]}{.metadata.name} {end}'
  until [[ $state == *Complete* || $state == *Failed* ]]; do
    sleep 1
    state=$(kubectl -n "$NAMESPACE" get job bench-driver-1 -o "jsonpath=$ended") || return 1
    for pod in $(kubectl -n "$NAMESPACE" get pods -l job-name=bench-driver-1 -o "jsonpath=$started"); do
      [[ $shown == *"$pod"* ]] || kubectl -n "$NAMESPACE" logs --follow "$pod" >&2 || true
      shown+=" $pod"
    done
  done
  [[ $state == *Complete* ]]
}

clear_up() {
  set +e
  trap "" INT TERM
  if [ -n "${made_cluster:-}" ]; then
    kind delete cluster --name "$NAMESPACE"
  elif [ -n "${made_namespace:-}" ]; then
    [ -z "${made_volume:-}" ] || in_head find /data -mindepth 1 -delete </dev/null
    kubectl delete namespace "$NAMESPACE" --wait=false
    [ -z "${made_volume:-}" ] || kubectl delete persistentvolume "$NAMESPACE" --wait=false
  fi >&2
  rm -rf "$work"
}

check_tools
work=$(mktemp -d)
trap clear_up EXIT
# Whatever kind writes goes here, so the user's own contexts stay as they are.
export KUBECONFIG=${CLUSTER:-$work/kubeconfig}
gather_input

step "Building the images"
build_images

if [ -z "$CLUSTER" ]; then
  step "Creating a kind cluster"
  made_cluster=yes
  kind create cluster --name "$NAMESPACE" --wait 5m ${NODE_IMAGE:+--image "$NODE_IMAGE"} \
    ${KIND_CONFIG:+--config "$KIND_CONFIG"} >&2
  : "${LOAD:=kind load docker-image --name $NAMESPACE}"
fi
if [ -n "$LOAD" ] && [ -z "$REGISTRY" ]; then
  step "Loading the images"
  $LOAD "${images[@]}" >&2
fi

step "Installing the chart"
install_chart

step "Running"
status=0
follow_the_run || status=3

step "Copying the run to $OUT"
in_head test -e /data/run/run.json </dev/null || stop "the run did not begin; the log above says why"
mkdir -p "$OUT"
in_head tar -c -C /data/run . </dev/null | tar -xo -C "$OUT"
fairtrial report "$OUT"
exit "$status"
