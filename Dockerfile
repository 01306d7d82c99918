# An image that runs any spinneret command on the spiders in /project.
# With --build-arg CHROMIUM=1 it can render pages too.
FROM node:22-bookworm AS build
WORKDIR /spinneret
COPY . .
# The full image has the compiler that sqlite3 needs where it has no prebuilt binary. npm builds dist/ as it installs.
RUN npm install --no-audit --no-fund && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
ARG CHROMIUM
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates ${CHROMIUM:+chromium} \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /spinneret /spinneret
COPY --chown=node:node spiders /project/spiders
RUN chown node:node /project
USER node
WORKDIR /project
ENTRYPOINT ["node", "/spinneret/bin/spinneret.js"]
CMD ["worker"]
