// Carries an origin's storage from one attempt to another. It runs before the page's own scripts do.
const RESTORED = "synthmon.restored";
const settled = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = request.onblocked = reject;
});

async function readDatabase({ name, version }) {
  const database = await settled(indexedDB.open(name)), stores = [];
  for (const storeName of database.objectStoreNames) {
    const store = database.transaction(storeName).objectStore(storeName);
    const indexes = [...store.indexNames].map((indexName) => store.index(indexName))
      .map(({ name, keyPath, unique, multiEntry }) => ({ name, keyPath, unique, multiEntry }));
    const [keys, values] = await Promise.all([settled(store.getAllKeys()), settled(store.getAll())]);
    stores.push({ name: storeName, keyPath: store.keyPath, autoIncrement: store.autoIncrement, indexes, keys, values });
  }
  database.close();
  return isPlain(stores) ? [{ name, version, stores }] : [];
}

// A key, a file or a date would come back as something else.
function isPlain(value) {
  if (value === null || typeof value !== "object") return typeof value !== "bigint";
  return (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype) && Object.values(value).every(isPlain);
}

// biome-ignore lint/correctness/noUnusedVariables: storage.py calls it
async function read() {
  const databases = await Promise.all((await indexedDB.databases?.() ?? []).map((database) => readDatabase(database).catch(() => [])));
  const { [RESTORED]: _, ...session } = sessionStorage;
  return JSON.stringify({ origin: location.origin, local: { ...localStorage }, session, databases: databases.flat() });
}

// biome-ignore lint/correctness/noUnusedVariables: storage.py calls it
function restore({ origin, local, session, databases }) {
  if (location.origin !== origin || top !== self || sessionStorage.getItem(RESTORED)) return;
  for (const [name, value] of Object.entries(local)) localStorage.setItem(name, value);
  for (const [name, value] of Object.entries({ ...session, [RESTORED]: "yes" })) sessionStorage.setItem(name, value);
  for (const { name, version, stores } of databases) {
    const request = indexedDB.open(name, version);
    request.onsuccess = () => request.result.close();
    request.onupgradeneeded = () => stores.forEach(({ name, keyPath, autoIncrement, indexes, keys, values }) => {
      const store = request.result.createObjectStore(name, { keyPath, autoIncrement });
      for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
      for (const [at, value] of values.entries()) store.put(value, keyPath === null ? keys[at] : undefined);
    });
  }
}
