// A busy kernel hears no message, but it notices when its cell's address is revoked: see _support/browser.py.

export function stopButton(app) {
  const running = new Map();
  new BroadcastChannel("micrograd-lesson-stop").onmessage = ({ data }) => running.set(data.session, data.address);
  app.commands.commandExecuted.connect((_, { id }) => {
    if (id.includes("interrupt")) URL.revokeObjectURL(running.get(app.shell.currentWidget?.sessionContext?.session?.kernel?.clientId));
  });
}
