/** The least even, round number that is not below `most`, so that its half is whole too. */
export function axisTop(most: number) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  const steps = [1, 2, 3, 4, 6, 8].map((step) => step * power);
  return steps.find((top) => top >= Math.max(most, 2) && top % 2 === 0) ?? power * 10;
}
