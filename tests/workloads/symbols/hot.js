// Spins in hotLoop, and prints its pid.
function hotLoop(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

const start = process.cpuUsage();
while (process.cpuUsage(start).user < 300000) hotLoop(1000000);
console.log(process.pid);
