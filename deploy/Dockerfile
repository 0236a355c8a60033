# From the project's root: docker build -f deploy/Dockerfile -t jobbot .
FROM python:3.13-slim

COPY pyproject.toml README.md /src/
COPY jobbot /src/jobbot
RUN pip install --no-cache-dir '/src[postgres]' \
    && rm -r /src \
    && useradd --system jobbot \
    && install -d -o jobbot /data

USER jobbot
WORKDIR /data
VOLUME /data
ENV JOBBOT_HOST=0.0.0.0
EXPOSE 8080
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]
ENTRYPOINT ["jobbot"]
CMD ["run"]
