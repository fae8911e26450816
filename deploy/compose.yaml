# A cluster with mutual TLS on a network of its own. No port is published.
#   export DATA=$PWD/data RUN_AS=$(id -u):$(id -g)
#   docker compose -f deploy/compose.yaml run --rm job run recipe.toml flights/ -o ready/
#   docker compose -f deploy/compose.yaml down --volumes
name: scaleprep

x-node: &node
  image: scaleprep:0.1.0
  pull_policy: never
  user: ${RUN_AS:-1000:1000}
  init: true
  volumes:
    - tls:/tls:ro
    - ${DATA:?Set DATA to the absolute path of the folder that holds the data}:/data
  environment:
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /tls/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /tls/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /tls/tls.key
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /tls/tls.crt
    DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /tls/tls.key
    # Passed on from the shell, if they are set.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:

services:
  certificates:
    <<: *node
    pull_policy: build
    build: { context: .., dockerfile: deploy/Dockerfile }
    volumes: [tls:/tls]
    command: [sh, -c, "test -f /tls/tls.crt || scaleprep certificates /tls"]

  # The HTTP ports are open even with no dashboard, and have no TLS, so they stay on loopback.
  scheduler:
    <<: *node
    command: >-
      dask scheduler --host scheduler --port 8786 --protocol tls
      --no-dashboard --dashboard-address 127.0.0.1:0
    depends_on:
      certificates: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/scheduler/8786"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *node
    command: >-
      dask worker tls://scheduler:8786 --nthreads 1 --memory-limit ${WORKER_MEMORY:-2GB}
      --no-dashboard --dashboard-address 127.0.0.1:0
    deploy:
      replicas: ${WORKERS:-2}
    restart: on-failure
    depends_on:
      scheduler: { condition: service_healthy }

  job:
    <<: *node
    profiles: [job]
    entrypoint:
      - sh
      - -c
      - exec scaleprep "$$@" --scheduler tls://scheduler:8786 --tls /tls --log
      - scaleprep
    depends_on: [worker]

volumes:
  tls:
