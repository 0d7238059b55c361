# From the repository's root: docker build --file deploy/Dockerfile --tag asc-search .
FROM python:3.11-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
COPY . /source
RUN python -m venv /opt/asc && /opt/asc/bin/pip install --no-cache-dir '/source[http]'

FROM python:3.11-slim-bookworm
COPY --from=build /opt/asc /opt/asc
# NumPy's BLAS is never used, and would start a thread for each of the node's cores.
ENV PATH=/opt/asc/bin:$PATH OPENBLAS_NUM_THREADS=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENTRYPOINT ["asc"]
