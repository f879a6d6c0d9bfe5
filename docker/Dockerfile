# From the repository's root:
#   docker build --file docker/Dockerfile --tag headgate:cpu .
#   docker build --file docker/Dockerfile --tag headgate:cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM eclipse-temurin:25-jdk AS build
RUN apt-get update && apt-get install --yes --no-install-recommends curl gcc libc6-dev unzip
COPY . /src
RUN --mount=type=cache,target=/root/.m2 /src/scripts/package \
 && mkdir /opt/headgate && tar --directory /opt/headgate --strip-components 1 -xf /src/dist/headgate-*.tar.gz

FROM debian:trixie-slim AS cpu

# Ubuntu's UCX is too old for GPU memory, and is built without CUDA.
FROM mambaorg/micromamba:2 AS ucx
USER root
RUN micromamba create --yes --prefix /opt/ucx --override-channels --channel conda-forge ucx=1.19.1 cuda-version=13.0

# It has cudart, NVRTC, cuBLAS and NCCL.
FROM nvidia/cuda:13.0.1-runtime-ubuntu24.04 AS cuda
COPY --from=ucx /opt/ucx /opt/ucx
# Last on the search path, so that the image's own libraries win.
RUN echo /opt/ucx/lib >/etc/ld.so.conf.d/zz-ucx.conf && ldconfig

FROM ${DEVICE}
RUN apt-get update && apt-get install --yes --no-install-recommends curl libstdc++6 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/headgate --create-home headgate \
 && install --directory --owner headgate --group headgate /models
COPY --from=build /opt/headgate /opt/headgate
ENV PATH=/opt/headgate/bin:$PATH
ENV HOME=/var/lib/headgate
ENV HF_HOME=/models
ENV HEADGATE_HOST=0.0.0.0
USER 10001:10001
WORKDIR /var/lib/headgate
EXPOSE 30000
ENTRYPOINT ["headgate"]
CMD ["serve"]
