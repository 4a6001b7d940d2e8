# The runner, from images/Dockerfile.
image: fairtrial-runner:latest
imagePullPolicy: IfNotPresent
# Names of Secrets. Sandboxes use them too.
imagePullSecrets: []

run:
  # What `fairtrial run` is given, apart from --ray, --sandbox, --out and --yes.
  arguments: [--model, sim]
  # The same as fairtrial.toml, agents and prices too. Paths are relative to `files`.
  options: {}
  # File name to text, up to 1 MiB in all: a small suite, recipes, plugins, prompts.
  files: {}
  # For larger input: wait until /data/input/ready exists, then run in that folder.
  waitForInput: false
  # How often the driver may fail and resume. An eviction does not count.
  restarts: 6
  # How long a driver that is told to stop may wait for its paid sessions. Keep it above --timeout.
  drainSeconds: 2400

# Such as OPENAI_API_KEY, for the driver and the workers. No sandbox gets them.
apiKeys: {}
# Or a Secret of your own that holds those variables.
apiKeysSecret: ""
# A Secret whose `token` is Ray's. By default one is made.
rayTokenSecret: ""

workers:
  replicas: 2
  # Unless --jobs says otherwise, each CPU drives 8 sessions that wait for a model, or else 2.
  cpus: 2
  resources:
    requests: {cpu: 250m, memory: 768Mi}
    limits: {memory: 2Gi}
head:
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}
driver:
  resources:
    requests: {cpu: 100m, memory: 768Mi}
    limits: {memory: 3Gi}
# For the head, the workers and the driver.
nodeSelector: {}
tolerations: []

# The [kubernetes] table: node_selector, tolerations, runtime_class, cpu_request, seal and so on.
sandboxes: {}

volume:
  size: 10Gi
  # By default, the cluster's default class.
  storageClass: null
  # A claim of your own instead. The release uses a folder of it.
  existingClaim: ""
  # Whether the claim outlives `helm uninstall`.
  keep: true
