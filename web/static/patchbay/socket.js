// A socket that comes back by itself.

const FINISHED = 1000;
const REFUSED = 4403;

// `path` is asked again for each attempt, so that it can carry a cursor. Returns a function that closes for good.
export function listen(path, onMessage, onDrop = () => {}) {
  let socket, timer;
  let failures = 0;

  function connect() {
    socket = new WebSocket(`${location.protocol === "https:" ? "wss" : "ws"}://${location.host}${path()}`);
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
