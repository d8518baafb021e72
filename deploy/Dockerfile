# From the project's folder: docker build -f deploy/Dockerfile -t wattsplit .
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/wattsplit && /opt/wattsplit/bin/pip install --no-cache-dir ".[live]"

FROM python:3.12-slim
COPY --from=build /opt/wattsplit /opt/wattsplit
RUN useradd --uid 1000 wattsplit && install -d -o wattsplit -m 700 /data
USER wattsplit
# The state file goes to /data/wattsplit.
ENV XDG_CONFIG_HOME=/data OMP_NUM_THREADS=1
VOLUME /data
ENTRYPOINT ["/opt/wattsplit/bin/wattsplit", "live"]
