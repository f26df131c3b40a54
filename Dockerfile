FROM node:22-bookworm-slim AS build
WORKDIR /opt/muster
COPY package.json package-lock.json .npmrc ./
# On this Node the SQLite binding comes built, so no install script has to run.
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/muster/package.json /opt/muster/LICENSE /opt/muster/
COPY --from=build /opt/muster/node_modules /opt/muster/node_modules
COPY --from=build /opt/muster/dist /opt/muster/dist
RUN ln -s /opt/muster/dist/cli/src/main.js /usr/local/bin/muster \
  && install -d -o node -g node -m 0700 /data

USER node
WORKDIR /home/node
ENV MUSTER_DATA_DIR=/data MUSTER_HOST=0.0.0.0
VOLUME /data
EXPOSE 4000
# tini passes signals on, and collects the orphans that tasks leave.
ENTRYPOINT ["tini", "--", "muster"]
CMD ["hub"]
