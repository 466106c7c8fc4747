export function downloadText(name: string, json: string) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`${json}\n`], { type: "application/json" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

export function downloadJson(name: string, value: unknown) {
  downloadText(name, JSON.stringify(value, null, 2));
}
