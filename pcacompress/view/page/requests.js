// Sends requests to the server. A failure is thrown as a fault: {label, message}.

const STOPPED = {
  label: "Not connected",
  message: "pcacompress view has stopped. Start it again, and use the address that it prints.",
};

export async function ask(route, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const response = await fetch(`${route}?${new URLSearchParams(given)}`).catch(() => null);
  if (response?.ok) return response;
  throw (await response?.json().catch(() => null)) ?? STOPPED;
}

export async function askJson(route, query) {
  return (await ask(route, query)).json();
}
