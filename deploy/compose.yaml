# A cluster on one Docker host. No port is published.
#
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml up --detach --build --scale worker=3
#   docker compose -f deploy/compose.yaml run --rm --user "$(id -u):$(id -g)" \
#       --volume ~/code/app:/project carve -- make test
name: carve

x-node: &node
  image: ${CARVE_IMAGE:-carve}
  init: true
  shm_size: 512mb
  environment: &environment
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a secret, such as the output of openssl rand -hex 32}

services:
  head:
    <<: *node
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # With gRPC's fork support, Ray often fails to start the process that serves a ray:// client.
    command: >-
      env GRPC_ENABLE_FORK_SUPPORT=0
      ray start --block --head --port=6379 --ray-client-server-port=10001
      --num-cpus=0 --object-store-memory=268435456

  worker:
    <<: *node
    pull_policy: never
    depends_on: [head]
    restart: on-failure
    command: >-
      ray start --block --address=head:6379
      --num-cpus=${WORKER_CPUS:-2} --object-store-memory=268435456

  carve:
    <<: *node
    pull_policy: never
    profiles: [client]
    entrypoint: [carve]
    working_dir: /project
    environment:
      <<: *environment
      CARVE_ADDRESS: ray://head:10001
      CARVE_STORE: /project/.carve-store
      HOME: /tmp
