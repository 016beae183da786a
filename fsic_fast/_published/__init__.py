"""The paper's methods: NFSIC, FSIC, HSIC and RDC, with their kernels, locations and tuning."""
