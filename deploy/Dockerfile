# Build from the root of the repository, and name the folder that holds your app:
#   docker build --file deploy/Dockerfile --build-context app=../my-app --tag my-app:1.0.0 .

# --build-context replaces this stage. Without it, the app is the one that `stepwell init` writes.
FROM scratch AS app
COPY src/stepwell/starter/ /

FROM python:3.11.14-slim-bookworm AS base
ENV PATH=/opt/venv/bin:$PATH

FROM base AS build
WORKDIR /build
# src/stepwell holds symlinks to the other three folders and to celeryconfig.py.
COPY pyproject.toml constraints.txt README.md LICENSE celeryconfig.py ./
COPY src/ src/
COPY workflows/ workflows/
COPY tasks/ tasks/
COPY migrations/ migrations/
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt .
# The brackets make the file optional.
COPY --from=app /requirements.tx[t] ./
RUN if [ -f requirements.txt ]; then \
        /opt/venv/bin/pip install --no-cache-dir --requirement requirements.txt \
        && /opt/venv/bin/pip check; \
    fi

# In a stage of its own, so that no layer of the image holds what is removed.
FROM base AS files
WORKDIR /app
COPY --from=app / ./
RUN rm -rf .env .env.* .git .stepwell .venv && chmod -R u=rwX,go=rX .

FROM base
RUN groupadd --gid 10001 stepwell \
    && useradd --uid 10001 --gid 10001 --no-create-home --no-log-init stepwell
COPY --from=build /opt/venv/ /opt/venv/
WORKDIR /app
# Root owns the files, so a step can change no code, and no SQLite file can stand in for a missing
# STEPWELL_DATABASE_URL.
COPY --from=files /app/ ./
ENV PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
USER 10001:10001
CMD ["stepwell", "worker"]
