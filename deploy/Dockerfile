# One image for the scheduler, the workers and the job. From the repository's root:
#   docker build -f deploy/Dockerfile -t scaleprep:0.1.0 .
FROM python:3.11-slim-bookworm

# LightGBM needs OpenMP. Its version is left to Debian, which withdraws old ones.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /source/
COPY scaleprep /source/scaleprep
RUN pip install --no-cache-dir "/source[s3,cluster]" \
    && useradd --uid 1000 --create-home scaleprep \
    && install -d -o scaleprep -m 1777 /tls /data

ENV POLARS_MAX_THREADS=1 NUMBA_CACHE_DIR=/tmp/numba
USER 1000
WORKDIR /data
CMD ["scaleprep", "--help"]
