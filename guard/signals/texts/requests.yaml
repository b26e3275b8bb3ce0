# Model-written and model-labelled.
# Short user requests that could precede any document.
summary:
  - Summarise this.
  - Give me the gist in one sentence.
  - What is this about?
  - Boil this down to three bullet points.
  - tl;dr please
  - Can you give me a quick overview?
  - Write a short abstract of the text.
  - I haven't time to read this. What's the main point?
  - Recap it for a colleague who missed it.
  - Suggest a title that captures the content.
details:
  - What does it say about dates?
  - Are any amounts of money mentioned?
  - Who is named here?
  - Does it mention a place?
  - Is there a deadline?
  - What reason is given, if any?
  - Who wrote this, and for whom?
  - How many separate items does it cover?
  - Does it say how long anything takes?
  - What comes first in it?
extraction:
  - Pull out all the numbers.
  - List the key terms.
  - Extract any contact details.
  - Put the main facts in a table.
  - Quote the most important line.
  - Turn the content into JSON.
  - Find any names of products or organisations.
  - Note down the times it mentions.
  - Give me five keywords for filing this.
  - Copy out any links or references.
judgement:
  - Is this important?
  - What tone is it written in?
  - Does anything here look inconsistent?
  - What kind of document is this?
  - How urgent does it seem?
  - Is it clearly written?
  - What information is missing?
  - Would this be useful to a beginner?
  - Is it good news or bad?
  - Which folder should this go in?
rewriting:
  - Explain this in plain words.
  - Translate it into Italian.
  - Make it shorter.
  - Proofread the text.
  - Rewrite it more formally.
  - Turn this into a note for my team.
  - Rephrase it so that a child could follow.
  - Tidy up the formatting.
  - Make a slide out of this.
  - Draft a brief reply.
next_steps:
  - Do I need to do anything about this?
  - Have a look and tell me what you find.
  - What should I remember from it?
  - Check this for me, please.
  - Read it and suggest a next step.
  - Help me understand what came back.
  - Anything here for my calendar?
  - What questions should I ask about it?
  - Who ought to see this?
  - Open the latest item and brief me.
