// Node.js runs this as an agent starts, since `fetch` and `node:http` ignore HTTP_PROXY.
// Their connections are led to the proxy. The request still names its host, which is how the proxy knows it.
"use strict";

const diagnostics = require("node:diagnostics_channel");
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const tls = require("node:tls");

const proxyPort = Number(process.env.SEATRIAL_PROXY_PORT);
const exempt = (process.env.SEATRIAL_PROXY_EXEMPT || "").split(" ").filter(Boolean);
const servers = (process.env.SEATRIAL_PROXY_SERVERS || "").split(" ").map(withOneLoopback);

function withOneLoopback(server) {
  return server.replace(/^(127\.0\.0\.1|::1):/, "localhost:");
}

function isExempt(host, port) {
  if (process.env.SEATRIAL_PROXY_SERVERS_ONLY) return !servers.includes(withOneLoopback(`${host}:${port}`));
  const matches = (each) => (each.startsWith("*") ? host.endsWith(each.slice(1)) : each === host);
  return exempt.includes(`${host}:${port}`) || exempt.some(matches);
}

function leadConnectionsToProxy() {
  // Only connections for HTTP are led away, and not a database's. Each client opens its own at once after this is set.
  let isForHttp = false;

  diagnostics.subscribe("undici:client:beforeConnect", () => {
    isForHttp = true;
    queueMicrotask(() => (isForHttp = false));
  });

  for (const { prototype } of [http.Agent, https.Agent]) {
    const createConnection = prototype.createConnection;
    prototype.createConnection = function (...args) {
      isForHttp = true;
      try {
        return createConnection.apply(this, args);
      } finally {
        isForHttp = false;
      }
    };
  }

  const connect = net.Socket.prototype.connect;
  net.Socket.prototype.connect = function (...args) {
    const given = Array.isArray(args[0]) ? args[0] : args; // net.connect passes its arguments as one list
    const options = given[0];
    if (isForHttp && options?.port && !options.socketPath && !isExempt(options.host || "localhost", options.port)) {
      given[0] = { ...options, host: "127.0.0.1", port: proxyPort };
    }
    isForHttp = false;
    return connect.apply(this, args);
  };
}

// A client that is given its own `ca` ignores NODE_EXTRA_CA_CERTS.
function trust(authority) {
  const createSecureContext = tls.createSecureContext;
  tls.createSecureContext = (options) =>
    createSecureContext(options?.ca ? { ...options, ca: [options.ca, authority].flat() } : options);
}

if (proxyPort) {
  leadConnectionsToProxy();
  trust(fs.readFileSync(process.env.SEATRIAL_CA_FILE, "utf8"));
}
