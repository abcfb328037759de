# From the top of the checkout: docker build --file deploy/Dockerfile --tag forenote .
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/forenote \
    && /opt/forenote/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/forenote /opt/forenote
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/forenote forenote
ENV PATH=/opt/forenote/bin:$PATH PYTHONUNBUFFERED=1 OMP_NUM_THREADS=1
USER 10001:10001
# forenote.toml is mounted here, and Forenote keeps its files beside it.
WORKDIR /var/lib/forenote
ENTRYPOINT ["forenote"]
CMD ["run"]
