# The Home Assistant app. It is Debian's, since ONNX Runtime has no wheels for Alpine.
# For `wattsplit live`, see deploy/Dockerfile.
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/wattsplit && /opt/wattsplit/bin/pip install --no-cache-dir ".[serve]"

FROM python:3.12-slim
COPY --from=build /opt/wattsplit /opt/wattsplit
COPY deploy/start_app.py /
ENV PYTHONUNBUFFERED=1
CMD ["/opt/wattsplit/bin/python", "/start_app.py"]
