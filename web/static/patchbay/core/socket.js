// Opens a WebSocket that reconnects by itself.

const FINISHED = 1000;
const REFUSED = 4403;

// Returns a function that closes the socket for good.
// `path` is called for each attempt, so that it can carry a cursor.
export function listen(path, onMessage, onDrop = () => {}) {
  let socket, timer;
  let failures = 0;

  function connect() {
    const scheme = location.protocol === "https:" ? "wss" : "ws";
    socket = new WebSocket(`${scheme}://${location.host}${path()}`);
    socket.onopen = () => (failures = 0);
    socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
    socket.onclose = ({ code }) => {
      if (code === FINISHED) return;
      onDrop();
      if (code !== REFUSED) timer = setTimeout(connect, Math.min(250 * 2 ** failures++, 5000));
    };
  }

  connect();
  return () => {
    clearTimeout(timer);
    socket.onclose = socket.onmessage = null;
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  };
}
