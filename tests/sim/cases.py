"""The cases of the test corpus."""

SCENARIOS = ["tail", "plt", "exceptions", "longjmp", "signals", "coroutines", "slow", "names"]

COMMANDS = {
    "solo": "./worker 1 8 1",
    "long": "./worker 1 40 1",
    "two": "./worker 2 20 1",
    "three": "./worker 3 4 1",
    "eight": "./worker 8 9 1",
    "many": "./worker 300 0 1",
    "nopie": "./worker-nopie 1 20 1",
    "i386": "./worker-i386 1 8 1",
    "launcher": "./launcher ./worker 3 4 1 -- ./raytrace 12",
    "raytrace": "./raytrace 12",
    "tsx": "./events tsx 5 1",
    "ptwrite": "./events ptwrite 5 1",
    "jit": "./runtime jit",
    "vdso": "./runtime vdso",
    "stacks": "./stacks",
    "service": "./service",
    "service-a64": "./service-a64",
    "stripped": "./stripped",
    **{scenario: f"./stacks {scenario}" for scenario in SCENARIOS},
    "solo-a64": "./worker-a64 1 10 1",
    "long-a64": "./worker-a64 1 40 1",
    "three-a64": "./worker-a64 3 4 1",
    "raytrace-a64": "./raytrace-a64 12",
    "stacks-a64": "./stacks-a64",
    "solo-a32": "./worker-a32 1 10 1",
}

FAMILY = "run=launcher exec=three exec=raytrace"
KERNEL = "run=three kernel=vmlinux cpus=2"
PERF_SYNC = "psb_period=3 sync_period=0 watermark=65536"
ETM_THREAD = "format=etm4 per_thread"
SEVERAL_A64 = "run=three-a64 run=raytrace-a64 run=solo-a64"
VERSION_2 = "perf_differs='it cannot read header version 2'"

# Settings of tracesim (settings.h), on top of DEFAULTS. run= and exec= name COMMANDS.
DEFAULTS = "sync_period=512 watermark=8192"
CASES = {
    # The same programs in each format
    "pt-raytrace": "run=raytrace",
    "bts-raytrace": "run=raytrace format=bts watermark=65536",
    "etm4-raytrace": "run=raytrace-a64 format=etm4 system_wide",
    "pt-stacks": "run=stacks",
    "bts-stacks": "run=stacks format=bts watermark=262144",
    "etm4-stacks": "run=stacks-a64 format=etm4 system_wide",

    # Call stacks
    **{f"pt-stacks-{scenario}": f"run={scenario} cpus=1" for scenario in SCENARIOS},
    "pt-stacks-migrate": "run=stacks interrupt=2000 preempt=80 migrate=100",
    "pt-stacks-overflow": "run=stacks overflow=20000 cpus=1",
    "pt-stacks-midway": "run=long start_after=400000",
    "pt-stacks-stripped": "run=stripped",

    # Slow calls with known causes
    "pt-service": "run=service run=service cyc cpus=2 interrupt=100000",
    "etm4-service": "run=service-a64 format=etm4 system_wide cpus=1 interrupt=100000",

    # Intel PT packets
    "pt-thread": "run=solo per_thread tsc=0 mtc=0 long_tnt=30 wide_ips=20 raw",
    "pt-thread-tsc": "run=three run=raytrace per_thread",
    "pt-cpu": "run=solo unprivileged",
    "pt-cyc": "run=solo cyc cpus=1 raw",
    "pt-cyc-thresh": "run=three cyc cyc_thresh=5 mtc_period=6",
    "pt-noretcomp": "run=solo noretcomp psb_period=3 sync_period=0",
    "pt-deferred": "run=solo deferred_tips long_tnt=70 wide_ips=10 cpus=1 raw",
    "pt-nopie": "run=nopie wide_ips=5",
    "pt-psb-short-ip": "run=nopie short_psb_ip cpus=1 raw "
                       "perf_differs='it expands the FUP in PSB+ against the IP before the PSB'",
    "pt-i386": "run=i386 run=solo cpus=2",
    "pt-tsx": "run=tsx cpus=1 raw",
    "pt-ptwrite": "run=ptwrite ptw=2 cpus=1 raw",
    "pt-ptwrite-nofup": "run=ptwrite ptw=1",
    "pt-filter": "run=long filter=work filter=compare",
    "pt-overflow": "run=solo overflow=15000 cpus=1 raw",

    # As hardware records: a sync point every 16 KiB, or an MTC for every few packets and frequent kernel entries.
    # Wide addresses and uncompressed returns make several sync periods out of few instructions.
    "pt-16k-cpus": f"run=eight {PERF_SYNC} cpus=12 system_wide noretcomp wide_ips=100 preempt=60 migrate=90",
    "pt-16k-cyc": f"run=long {PERF_SYNC} cyc cpus=2",
    "pt-16k-mtc": f"run=long {PERF_SYNC} cpus=2 mtc_period=1 interrupt=450 preempt=1",

    # Ways of recording
    "pt-multi": f"{FAMILY} same_layout long_tnt=10 wide_ips=5",
    "pt-256cpu": "run=many cpus=256 system_wide migrate=90 interrupt=2000 watermark=2048",
    "pt-attach": "run=three attach",
    "pt-nomtc": "run=three attach mtc=0 perf_differs='its estimate of the time can overtake a context switch'",
    "pt-sched-switch": "run=three run=raytrace sched_switch cpus=2",
    "pt-snapshot": "run=long cpus=2 snapshot=8192",
    "pt-snapshot-thread": "run=long per_thread tsc=0 mtc=0 snapshot=8192",
    "pt-sample": "run=two cpus=2 sample=4096",
    "pt-lost": "run=long lost=100000 cpus=2",
    "pt-damaged": "run=long damage=30 cpus=2 watermark=4096 perf_differs='the trace is missing'",
    "pt-pipe": f"{FAMILY} pipe",
    "pt-zstd": f"{FAMILY} zstd=1",
    "pt-zstd2": "run=three zstd=2 perf_differs='it cannot read COMPRESSED2 records'",
    "pt-directory": "run=solo directory",
    "pt-jit": "run=jit perf_differs='it needs perf inject --jit first'",
    "pt-vdso": "run=vdso own_vdso",

    # The kernel
    "pt-kernel": f"{FAMILY} kernel=vmlinux",
    "pt-power": f"{KERNEL} pwr_evt",
    "pt-kernel-kaslr": f"{KERNEL} kaslr",
    "pt-kernel-module": f"{KERNEL} module=module.ko",
    "pt-kernel-kcore": f"{KERNEL} module=module.ko kaslr kcore",
    "pt-kernel-pokes": f"{KERNEL} kcore text_pokes cpus=1",
    "pt-kernel-sched-switch": f"{KERNEL} sched_switch",

    # Intel BTS
    "bts-thread": "run=solo format=bts watermark=131072",
    "bts-multi": "run=three run=raytrace format=bts same_layout watermark=65536",
    "bts-quirks": "run=solo format=bts bts_quirks watermark=131072 "
                  "perf_differs='it skips the last record of each buffer, and records from the kernel'",

    # CoreSight
    "etm4-thread": f"run=solo-a64 {ETM_THREAD}",
    "etm4-retstack": f"run=solo-a64 {ETM_THREAD} retstack",
    "etm4-cycacc": f"run=solo-a64 {ETM_THREAD} cycacc branch_broadcast",
    "etm4-overflow": f"run=long-a64 {ETM_THREAD} overflow=40000 etr_size=8192 preempt=10",
    "etm4-snapshot": f"run=long-a64 {ETM_THREAD} snapshot=16384",
    "etm4-a32": f"run=solo-a32 {ETM_THREAD}",
    "etm4-cpu": f"{SEVERAL_A64} format=etm4 system_wide",
    "etm4-cpu-task": f"{SEVERAL_A64} format=etm4",
    "etm4-sparse": f"{SEVERAL_A64} format=etm4 system_wide cpus=3 first_cpu=2 cpu_step=3",
    "etm4-hwid": f"{SEVERAL_A64} format=etm4 system_wide hw_id=2 {VERSION_2}",
    "ete-thread": "run=solo-a64 format=ete per_thread retstack",
    "ete-trbe": f"{SEVERAL_A64} format=ete watermark=4096",
    "ete-hwid": f"{SEVERAL_A64} format=ete watermark=4096 hw_id=1 {VERSION_2}",
}

# Arm SPE has no flow, which most tests expect of every case, so these are listed apart.
SPE = "format=spe watermark=32768"
SAMPLED_CASES = {
    "spe-solo": f"run=solo-a64 {SPE} cpus=1",
    "spe-cpu": f"{SEVERAL_A64} {SPE} spe_period=64 system_wide",
    "spe-switches": f"{SEVERAL_A64} {SPE} spe_period=64 spe_contexts=0",
    "spe-thread": f"run=three-a64 {SPE} per_thread",
    "spe-untimed": f"run=three-a64 {SPE} tsc=0 spe_contexts=0 perf_differs='it decodes all before any mapping'",
    "spe-version2": f"{SEVERAL_A64} {SPE} spe_period=64 spe_version=2 {VERSION_2}",
    "spe-lost": f"run=long-a64 {SPE} spe_period=128 lost=50000 spe_collisions=30 cpus=2 "
                "perf_differs='it joins a cut record to the next'",
    "spe-branches": f"run=raytrace-a64 {SPE} spe_period=1 spe_branches",
}
