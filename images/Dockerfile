# The runner: the driver, the Ray head and the workers. Build it from the repository's root:
#   docker build -f images/Dockerfile -t fairtrial-runner .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS system
RUN command -v git && command -v python3 || { apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates git python3 && \
    rm -rf /var/lib/apt/lists/*; }

FROM system AS dependencies
WORKDIR /build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
# lent/ is optional: helm/build-runner.sh puts the host's package index and CA bundle there.
# They stay in this stage, which is not part of the image.
COPY pyproject.toml requirements.lock len[t] ./
ENV PATH=/build/uv/bin:$PATH UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
RUN touch env.sh && . ./env.sh && python3 -m venv uv && uv/bin/pip install --quiet uv && \
    uv venv --python /usr/bin/python3 /opt/runner && \
    uv pip install --quiet --python /opt/runner -r pyproject.toml --extra swebench \
      -c requirements.lock

FROM dependencies AS package
COPY . source
RUN . ./env.sh && uv pip install --python /opt/runner --no-deps --prefix /package ./source

FROM system
RUN useradd --uid 1000 --create-home runner
ENV PATH=/opt/runner/bin:$PATH LANG=C.UTF-8
USER 1000
ENTRYPOINT []
CMD ["fairtrial", "--help"]
COPY --from=dependencies /opt/runner /opt/runner
COPY --from=package /package /opt/runner
