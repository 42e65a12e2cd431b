// Whatever comes from the user, the model or a tool goes into the page as a text node, never as markup.

const $ = (id) => document.getElementById(id);
let chat;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function show(element) {
  $("log").append(element);
  scrollTo(0, document.body.scrollHeight);
}

function showError(error) {
  const kind = make("b", { className: "kind" }, "error");
  show(make("article", { className: "error" }, make("div", { className: "head" }, kind), make("p", {}, error.message)));
}

async function api(path, body, signal) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${$("key").value}` };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
  $("login").hidden = response.status !== 401;
  const data = await response.json();
  if (!response.ok) throw new Error(data.error.message);
  return data;
}

async function connect() {
  const [models, { data: tools }] = await Promise.all([api("v1/models"), api("v1/tools")]);
  $("model").textContent = models.data[0].id;
  $("own").replaceChildren(...tools.flatMap((tool) => [make("dt", {}, tool.name), make("dd", {}, tool.description)]));
  $("tools").firstElementChild.textContent = tools.length ? `The server's tools (${tools.length})` : "Your tools, as JSON";
  $("declared").hidden = tools.length > 0;
  $("tools").hidden = false;
}

function declaredTools() {
  try {
    return $("declared").hidden ? [] : JSON.parse($("declared").value.trim() || "[]");
  } catch (error) {
    throw new Error(`The tools are not valid JSON: ${error.message}`);
  }
}

function reset() {
  chat?.leave.abort();
  // The random name keeps this conversation's confirmations from any other's.
  chat = { user: crypto.getRandomValues(new Uint32Array(4)).join("-"), messages: [], leave: new AbortController() };
  $("log").replaceChildren();
  $("request").focus();
}

const step = (label, text) => make("div", { className: "step" }, make("span", {}, label), make("code", {}, text));

function spell(call) {
  const values = Object.entries(call.arguments).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return `${call.name}(${values.join(", ")})`;
}

function timings({ edgecall: { usage }, usage: tokens }) {
  const ms = (seconds) => `${Math.round(seconds * 1000)} ms`;
  const parts = [
    `decided in ${ms(usage.decision_seconds)}`,
    usage.tool_seconds && `tools ${ms(usage.tool_seconds)}`,
    `total ${ms(usage.seconds)}`,
    `${tokens.prompt_tokens} tokens in (${tokens.prompt_tokens_details.cached_tokens} cached), ${tokens.completion_tokens} out`,
  ];
  return make("div", { className: "timings" }, ...parts.map((part) => part && make("span", {}, part)));
}

function card(completion) {
  const reply = completion.edgecall, message = completion.choices[0].message;
  const head = make("div", { className: "head" },
    make("b", { className: "kind" }, reply.kind),
    make("span", {}, `confidence ${Math.round(reply.confidence * 100)}%`),
    make("progress", { value: reply.confidence, ariaHidden: "true" }));
  const steps = reply.calls.flatMap((call, index) => {
    const result = reply.results[index];
    return [step("call", spell(call)), result && step(result.outcome === "ok" ? "result" : result.outcome, JSON.stringify(result.value))];
  });
  return make("article", { className: reply.kind }, head, ...steps,
    ...reply.held.map((call) => step("held", spell(call))),
    (reply.error || reply.reason) && step("why", reply.error || reply.reason),
    message.content && make("p", { dir: "auto" }, message.content),
    reply.kind === "confirm" && consentButtons(),
    message.tool_calls && resultsForm(message.tool_calls),
    timings(completion));
}

function consentButtons() {
  const button = (text, className) => make("button", { className, onclick: () => say(text) }, text);
  return make("div", { className: "row open" }, button("Yes", "primary"), button("No", ""));
}

// The person at the page plays the tools that the server does not run.
function resultsForm(calls) {
  const labels = calls.map((call) => `Result of ${call.function.name}, as JSON or text`);
  const inputs = labels.map((label) => make("input", { placeholder: label, ariaLabel: label, required: true }));
  const onsubmit = (event) => {
    event.preventDefault();
    send(calls.map((call, index) => ({ role: "tool", tool_call_id: call.id, content: inputs[index].value })));
  };
  return make("form", { className: "row open", onsubmit }, ...inputs, make("button", {}, "Return"));
}

function say(content) {
  show(make("p", { className: "said", dir: "auto" }, content));
  return send([{ role: "user", content }]);
}

async function send(added) {
  const { user, messages, leave } = chat;
  const open = document.querySelectorAll(".open"), buttons = document.querySelectorAll("main button, #ask button");
  buttons.forEach((button) => (button.disabled = true));
  try {
    const completion = await api("v1/chat/completions", { user, messages: [...messages, ...added], tools: declaredTools() }, leave.signal);
    messages.push(...added, completion.choices[0].message);
    open.forEach((element) => element.remove());
    $("tools").open = false;
    show(card(completion));
    return true;
  } catch (error) {
    if (!leave.signal.aborted) showError(error);
    return false;
  } finally {
    buttons.forEach((button) => (button.disabled = false));
    $("request").focus();
  }
}

$("ask").onsubmit = async (event) => {
  event.preventDefault();
  const text = $("request").value;
  $("request").value = "";
  if (!(await say(text))) $("request").value ||= text;
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  connect().then(reset, showError);
};
$("reset").onclick = reset;
reset();
connect().catch((error) => $("login").hidden && showError(error));
