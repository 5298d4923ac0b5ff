// Says so when contact with the controller is lost, and reloads the page when one is back.
// `state.tags` are the time of the controller's last frame, whether it has ended, and its proof.
const SILENCE_MS = 30000, POLL_MS = 2000;

export default ({state, notice, challenge}) => {
  let heard = new Date(), connected = true, lost = false;
  const ended = () => state.tags[1];

  function hear() {
    heard = new Date();
    if (lost && !ended()) notice.visible = false;
    lost = false;
    notice.tags = [ended() ? "ended" : "watching"];
  }

  function lose() {
    if (lost || ended()) return;
    lost = true;
    state.text = state.text.replace(/<i>.*<\/i>/s, "<i>contact lost</i>");
    notice.setv({visible: true, text: `<b>No contact with the controller since
      ${heard.toLocaleTimeString()}</b>, and what you see is from then. The controller may have been
      killed, or the ssh tunnel closed. <code>pbo status DIR</code> says which, and <code>pbo dashboard
      DIR</code> prints the tunnel. This page comes back by itself when the controller is in reach.`});
  }

  // Another user of the node may have taken the port. So the token is sent only to a server that
  // has shown that it knows it.
  async function poll() {
    const private_ = {credentials: "omit", referrerPolicy: "no-referrer", cache: "no-store"};
    const answer = await fetch(`/health?challenge=${challenge}`, private_);
    const proof = answer.headers.get("X-Pbo-Proof");
    if (proof && proof !== state.tags[2]) {
      notice.setv({visible: true, text: `<b>This link is no longer valid.</b> What you see is from
        ${heard.toLocaleTimeString()}. <code>pbo dashboard DIR</code> prints the new link.`});
    } else if (proof && (await fetch(location.href)).ok) {
      location.reload();
    }
  }

  async function watch() {
    if (new Date() - heard > SILENCE_MS) lose();
    if (!connected) await poll().catch(() => {});  // nothing listens there yet
    setTimeout(watch, POLL_MS);
  }

  state.properties.tags.change.connect(hear);
  state.document.on_event("connection_lost", () => {
    connected = false;
    lose();
  });
  hear();
  watch();
};
