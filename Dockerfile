# The project is mounted at /project, and state at /data. docs/deploy-to-ec2.md shows how to run it.
# Debian has Chromium and its driver for both x86 and Arm, which Google's Chrome does not.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-venv \
    && python3 -m venv /opt/synthmon
WORKDIR /source
# The dependencies first, so that a change to the code does not install them again.
# pip compiles their bytecode, which the image's user could not write later.
COPY pyproject.toml constraints.txt ./
RUN python3 -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; print(*p["dependencies"], *(one for extra in ("otlp", "pytest", "temporal") for one in p["optional-dependencies"][extra]), sep="\n")' >wanted.txt \
    && /opt/synthmon/bin/pip install --no-cache-dir --constraint constraints.txt --requirement wanted.txt
COPY . .
RUN /opt/synthmon/bin/pip install --no-cache-dir --no-deps .

FROM python AS browser
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        chromium chromium-driver fonts-liberation fonts-noto-cjk fonts-noto-color-emoji tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --create-home synthmon \
    && install -d -o synthmon -g synthmon -m 700 /data

FROM browser
COPY --from=build /opt/synthmon /opt/synthmon
# Chromium's sandbox needs user namespaces, which Docker's default seccomp profile refuses, so the container is the
# boundary instead. The XDG folders let `--user` be someone with no home.
ENV PATH=/opt/synthmon/bin:/usr/local/bin:/usr/bin:/bin \
    LANG=C.UTF-8 \
    PYTHONUNBUFFERED=1 \
    SE_OFFLINE=true \
    SYNTHMON_BROWSER_ARGS=--no-sandbox \
    SYNTHMON_HOME=/data \
    XDG_CACHE_HOME=/tmp/.cache \
    XDG_CONFIG_HOME=/tmp/.config
USER 1000:1000
WORKDIR /project
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-I", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/healthz?require=daemon,watcher'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--"]
CMD ["synthmon", "up"]
