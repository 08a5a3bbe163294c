# 3.12 is the latest Python for which the e2ee extra needs no compiler.
FROM python:3.12-slim AS build
ARG EXTRAS=postgres
WORKDIR /source
COPY . .
RUN python -m venv /opt/threadwise && /opt/threadwise/bin/pip install --no-cache-dir ".[$EXTRAS]"

FROM python:3.12-slim
# As process 1, tini passes signals on, and reaps what an agent's programs leave behind.
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home threadwise \
    && install -d -o threadwise -g threadwise -m 700 /var/lib/threadwise
COPY --from=build /opt/threadwise /opt/threadwise
ENV PATH=/opt/threadwise/bin:$PATH
ENV THREADWISE_STORE__DIRECTORY=/var/lib/threadwise
# For threadwise.toml, if there is one, and an agent's modules.
WORKDIR /etc/threadwise
USER 10001
VOLUME /var/lib/threadwise
# `status` needs no [http] table, and no account's secret.
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s CMD ["threadwise", "status"]
ENTRYPOINT ["tini", "--", "threadwise"]
CMD ["run"]
