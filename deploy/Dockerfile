# From the repository's top folder: docker build -f deploy/Dockerfile -t countersign .
FROM python:3.11-slim

RUN --mount=type=bind,target=/source pip install --no-cache-dir /source \
    && useradd --system --create-home --uid 10001 countersign \
    && install -d -o countersign -m 700 /data

USER countersign
ENV COUNTERSIGN_DATA_DIR=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["env", "no_proxy=*", "python", "-c", \
    "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
ENTRYPOINT ["countersign"]
CMD ["serve", "--host", "0.0.0.0"]
