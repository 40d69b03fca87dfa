from spark_embed.cli.main import main

main()
