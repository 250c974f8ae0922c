"""neuralSPOT AutoDeploy's validator images, unmodified."""
