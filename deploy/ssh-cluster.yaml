# Machines that you reach by SSH, for Ray's cluster launcher. They need rsync, your project's
# toolchain, and a python3.14 of the same patch level as yours. Workers need no carve.
#
#   ray up deploy/ssh-cluster.yaml    # Copies ~/.ray/auth_token to every machine.
#   ssh -N -L 10001:192.0.2.10:10001 carve@192.0.2.10 &
#   carve --address ray://127.0.0.1:10001 -- make test
#   ray down deploy/ssh-cluster.yaml
cluster_name: carve

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: carve
  ssh_private_key: ~/.ssh/carve  # The head gets a copy, to start the workers.

min_workers: 2
max_workers: 2

setup_commands:
  - python3.14 -m venv ~/carve-ray
  - ~/carve-ray/bin/pip install --quiet 'ray[default,client]==2.61.0'
  # The launcher looks for `ray` in a login shell. Commands keep the machine's own python3.
  - mkdir -p ~/.local/bin && ln -sf ~/carve-ray/bin/ray ~/.local/bin/ray

head_start_ray_commands:
  - ~/carve-ray/bin/ray stop
  - >-
    GRPC_ENABLE_FORK_SUPPORT=0
    RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled:
    RAY_worker_niceness=0 RAY_worker_oom_score_adjustment=0 RAY_memory_monitor_refresh_ms=0
    ~/carve-ray/bin/ray start --head --port=6379 --ray-client-server-port=10001
    --disable-usage-stats --object-store-memory=268435456
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ~/carve-ray/bin/ray stop
  - >-
    RAY_AUTH_MODE=token
    RAY_worker_niceness=0 RAY_worker_oom_score_adjustment=0 RAY_memory_monitor_refresh_ms=0
    ~/carve-ray/bin/ray start --address=$RAY_HEAD_IP:6379 --object-store-memory=268435456
