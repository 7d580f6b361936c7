# Ray and carve, for heads, workers and clients alike. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t carve .
#
# Add your project's toolchain in an image of your own that starts with `FROM carve`.

# Ray needs the same Python, to the patch level, wherever carve runs.
ARG PYTHON_VERSION=3.14.8
FROM python:${PYTHON_VERSION}-slim

# KubeRay's health checks use wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git make wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /opt/carve/
COPY carve /opt/carve/carve
RUN pip install --no-cache-dir "/opt/carve[cluster]"

RUN useradd --create-home --uid 1000 carve
USER carve
WORKDIR /home/carve

# Without this file, a Ray head asks three cloud metadata addresses where it runs.
RUN echo '{}' > "$HOME/ray_bootstrap_config.yaml"
ENV RAY_USAGE_STATS_ENABLED=0
ENV RAY_USAGE_STATS_REPORT_URL=disabled:
ENV RAY_AUTH_MODE=token
# Commands inherit these from Ray's workers. carve stops a greedy command by itself.
ENV RAY_worker_niceness=0
ENV RAY_worker_oom_score_adjustment=0
ENV RAY_memory_monitor_refresh_ms=0
# One actor serves a whole node, so an idle Python for each CPU would be wasted.
ENV RAY_enable_worker_prestart=0
ENV RAY_prestart_worker_first_driver=0

CMD ["carve", "--help"]
